"""From a command's grid to jobs, and from jobs to stored runs."""
