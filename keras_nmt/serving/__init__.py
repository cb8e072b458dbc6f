"""Translation over HTTP. A request passes through middleware, request_parsing, service, caches and batching."""
