"""What `serve`, `watch` and `demo` show: the store, read at the moment of asking."""
