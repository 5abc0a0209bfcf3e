"""The users, keys and policies with which a template lets its guests read metadata. Keystone has no part in them."""

TYPES = {"AWS::IAM::AccessKey": "access", "AWS::IAM::User": "access", "OS::Heat::AccessPolicy": "access"}
