"""From bytes to text, lines and rows. Nothing here knows of pairs or labels."""
