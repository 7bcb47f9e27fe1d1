# What Debezium is fetched and run with. `make bench` creates this in build/env-peer-debezium.
name: tarn-peer-debezium
channels:
  - conda-forge
  - nodefaults
dependencies:
  - openjdk=21
  - maven=3.9
