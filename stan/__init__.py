"""The Stan programs, installed as the package raterlens_stan."""
