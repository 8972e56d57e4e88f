"""`traitshot init --upgrade`: moving a workspace over to this release, and losing nothing of the user's."""
