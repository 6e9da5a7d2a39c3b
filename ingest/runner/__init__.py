"""Running the service's parts as child processes: for one job, or for one machine."""
