"""Reading of what a sheet holds besides its items: unscored answers, comments and offering details."""
