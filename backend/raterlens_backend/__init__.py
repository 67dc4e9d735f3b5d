"""The server: storage, the job queue, the services on top of them, and the web application."""
