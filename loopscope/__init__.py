"""The command line, the settings and the pipeline that wires the other packages."""
