"""Another engine finds every key through the Bloom filters that Tarn writes."""

import duckdb

KEYS = {
    "uuid": "md5(i::text)::uuid",
    "text": "md5(i::text)",
    "numeric(15, 2)": "hashint4(i) / 100.0",
    "timestamp": "timestamp '2024-01-01' + hashint4(i) * interval '1 ms'",
}


def test_duckdb_finds_each_key_and_skips_an_absent_one(source, project):
    for number, (key_type, value) in enumerate(KEYS.items()):
        source.run(
            f"CREATE TABLE t{number} (k {key_type} PRIMARY KEY)",
            f"INSERT INTO t{number} SELECT {value} FROM generate_series(1, 300) i",
        )
    project.sync()
    with duckdb.connect(config={"autoinstall_known_extensions": "false"}) as engine:
        for number in range(len(KEYS)):
            [file] = project.lake.glob(f"shop_public/t{number}*/**/*.parquet")
            filters = "SELECT path_in_schema FROM parquet_metadata(?) WHERE bloom_filter_length > 0"
            assert engine.execute(filters, [str(file)]).fetchall() == [("k",)]
            for (key,) in source.query(f"SELECT k::text FROM t{number} LIMIT 10"):
                query = f"SELECT count(*) FROM '{file}' WHERE k = '{key}'"
                assert engine.execute(query).fetchall() == [(1,)]
            if number == 1:
                probe = "SELECT bloom_filter_excludes FROM parquet_bloom_probe(?, 'k', '8')"
                assert engine.execute(probe, [str(file)]).fetchall() == [(True,)]
