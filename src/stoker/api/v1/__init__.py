"""Heat's v1 API. Names, shapes and stock texts here are those that its clients read."""
