"""Contract suites for plug-ins, to be run with pytest. The built-in parts pass them too."""
