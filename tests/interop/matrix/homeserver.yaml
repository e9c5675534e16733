# Synapse for the tests. `scripts/synapse serve` runs it in a temporary folder.
server_name: test.example
report_stats: false
signing_key_path: signing.key
media_store_path: media
macaroon_secret_key: only-for-tests
database:
  name: sqlite3
  args: { database: ":memory:" }
listeners:
  - { port: 0, bind_addresses: [127.0.0.1], type: http, resources: [{ names: [client] }] }

# It talks to no other server.
federation_domain_whitelist: []
trusted_key_servers: []
presence: { enabled: false }

enable_registration: true
enable_registration_without_verification: true
bcrypt_rounds: 4
max_upload_size: 1M

# The tests make their own rate limits, in front of it.
rc_message: &unlimited { per_second: 10000, burst_count: 10000 }
rc_registration: *unlimited
rc_room_creation: *unlimited
rc_login: { address: *unlimited, account: *unlimited }
rc_joins: { local: *unlimited }
rc_joins_per_room: *unlimited
rc_invites: { per_room: *unlimited, per_user: *unlimited, per_issuer: *unlimited }
