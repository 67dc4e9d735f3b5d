"""Convert submitted forms to the request objects of the services."""
