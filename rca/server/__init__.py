"""The HTTP and gRPC server, and what its receivers, API and pages share."""
