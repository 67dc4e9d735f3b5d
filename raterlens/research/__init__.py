"""Research questions on the latent scale."""
