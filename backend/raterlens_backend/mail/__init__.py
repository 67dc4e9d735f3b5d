"""Queue e-mail, and send it over SMTP."""
