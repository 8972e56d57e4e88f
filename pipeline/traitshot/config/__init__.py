"""Every setting, with its default and its limits. `params.yaml` explains each one."""
