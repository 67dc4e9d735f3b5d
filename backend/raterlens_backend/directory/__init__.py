"""People, terms and offerings, and the accounts that refer to them."""
