"""The kept posts and what people made of them, as Delta tables in a folder or on S3."""
