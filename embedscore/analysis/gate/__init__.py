"""`check`: do saved scores keep to some rules?"""
