"""Swift's types, and the calls by which guests are reached through it."""

TYPES = {"AWS::S3::Bucket": "bucket", "OS::Swift::Container": "container"}
