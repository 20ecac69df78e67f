"""The torch networks. Serving never imports this package."""
