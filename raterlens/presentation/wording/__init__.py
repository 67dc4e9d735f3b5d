"""Words and phrases that findings and documents share."""
