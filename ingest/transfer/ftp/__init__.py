"""FTP and FTPS. Start at `transport`."""
