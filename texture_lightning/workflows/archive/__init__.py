"""The archive of `explore`: how it is listed, indexed, kept and searched."""
