"""Sources of rows, and the threads that run passes over them. Only this folder knows frames."""
