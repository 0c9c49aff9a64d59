# The settings of docker-compose.yml's nodes and workers; docs/settings.md has the rest.

# They talk only over Compose's private network, and its ports are published on loopback.
allow_plain_text: true
console_url: http://localhost:8080
