"""The read side that the pages, the API, the command line and the MCP server share."""
