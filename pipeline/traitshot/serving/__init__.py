"""What listens on a port: the guards that every server has, and the server of a saved model."""
