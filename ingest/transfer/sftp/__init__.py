"""SFTP, through paramiko. Start at `transport`."""
