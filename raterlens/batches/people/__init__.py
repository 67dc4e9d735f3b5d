"""Identity resolution for the teachers of a batch, against the staff list and the earlier ratings."""
