# The oldest PostgreSQL that Tarn follows. It cannot share an environment with libpq 18.
name: tarn-postgres13
channels:
  - conda-forge
  - nodefaults
dependencies:
  - postgresql=13
