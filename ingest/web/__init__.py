"""What the service shows over HTTP: the API, the dashboard, the metrics, and Flower.

Start at `server.py`.
"""
