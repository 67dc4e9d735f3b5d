"""The job queue. The database stores each job's state; Celery only delivers its id."""
