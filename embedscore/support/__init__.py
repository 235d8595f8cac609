"""What any part may need: whole writes, checksums, registries, threads and forks."""
