"""Requests to other servers: HTTP, retries and chat endpoints."""
