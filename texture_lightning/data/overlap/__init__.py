"""Finding copies of an image and other views of its field."""
