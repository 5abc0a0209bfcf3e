"""Works out what an apply would do. Nothing here writes to the cloud or the state."""
