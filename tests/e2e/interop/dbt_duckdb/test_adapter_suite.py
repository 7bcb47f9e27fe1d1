"""dbt's own tests for adapters, with stock dbt-duckdb in `remote` mode on the SQL port.

Every class of the suite's `basic`, `incremental` and `simple_snapshot` packages is here, but for:

- `BaseGetCatalogForSingleRelation`, which calls a method that dbt-duckdb does not have.
- `BaseIncrementalBadStrategy`, which expects a first run to check the strategy. dbt-duckdb does so
  at the second, so it fails on plain DuckDB too.
"""

import pytest
import yaml
from dbt.tests.adapter.basic import (
    expected_catalog,
    test_adapter_methods,
    test_base,
    test_docs_generate,
    test_empty,
    test_ephemeral,
    test_generic_tests,
    test_incremental,
    test_singular_tests,
    test_singular_tests_ephemeral,
    test_snapshot_check_cols,
    test_snapshot_timestamp,
    test_table_materialization,
    test_validate_connection,
)
from dbt.tests.adapter.incremental import (
    test_incremental_merge_exclude_columns,
    test_incremental_microbatch,
    test_incremental_on_schema_change,
    test_incremental_predicates,
    test_incremental_unique_id,
)
from dbt.tests.adapter.simple_snapshot import (
    new_record_check_mode,
    new_record_dbt_valid_to_current,
    new_record_timestamp_mode,
    test_ephemeral_snapshot_hard_deletes,
    test_snapshot,
    test_various_configs,
)

pytestmark = pytest.mark.interop

CATALOG_TERMS = {
    "role": None,
    "id_type": "INTEGER",
    "text_type": "VARCHAR",
    "time_type": "TIMESTAMP",
    "view_type": "VIEW",
    "table_type": "BASE TABLE",
    "model_stats": expected_catalog.no_stats(),
}


@pytest.fixture(scope="class")
def dbt_profile_target(server, writer):
    remote = {
        "host": "127.0.0.1",
        "port": server.sql_port,
        "user": writer.client_id,
        "password": writer.client_secret,
    }
    return {"type": "duckdb", "database": "lake", "threads": 4, "remote": remote}


@pytest.fixture(scope="class")
def dbt_project_yml(dbt_project_yml, project_root):
    """Has seeds sent as rows. By default dbt-duckdb names a file for the server to read."""
    settings = dbt_project_yml | {"seeds": dbt_project_yml.get("seeds", {}) | {"+fast": False}}
    (project_root / "dbt_project.yml").write(yaml.safe_dump(settings))
    return settings


@pytest.fixture(scope="class")
def logs_dir(tmp_path_factory):
    """The suite's own lies in the checkout."""
    folder = str(tmp_path_factory.mktemp("logs"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DBT_LOG_PATH", folder)
        yield folder


class TestAdapterMethods(test_adapter_methods.BaseAdapterMethod):
    pass


class TestMaterializations(test_base.BaseSimpleMaterializations):
    pass


class TestEmpty(test_empty.BaseEmpty):
    pass


class TestEphemeral(test_ephemeral.BaseEphemeral):
    pass


class TestGenericTests(test_generic_tests.BaseGenericTests):
    pass


class TestSingularTests(test_singular_tests.BaseSingularTests):
    pass


class TestSingularTestsEphemeral(test_singular_tests_ephemeral.BaseSingularTestsEphemeral):
    pass


class TestTableMaterialization(test_table_materialization.BaseTableMaterialization):
    pass


class TestValidateConnection(test_validate_connection.BaseValidateConnection):
    pass


class TestIncremental(test_incremental.BaseIncremental):
    pass


class TestIncrementalNotSchemaChange(test_incremental.BaseIncrementalNotSchemaChange):
    pass


class TestMergeExcludeColumns(test_incremental_merge_exclude_columns.BaseMergeExcludeColumns):
    pass


class TestMicrobatch(test_incremental_microbatch.BaseMicrobatch):
    """DuckDB does not read the suite's offset `-0`, and dbt-duckdb's batches take no key."""

    @pytest.fixture(scope="class")
    def models(self, input_model_sql, microbatch_model_sql):
        return {
            "input_model.sql": input_model_sql.replace(":00-0'", ":00'"),
            "microbatch_model.sql": microbatch_model_sql.replace("unique_key='id', ", ""),
        }

    @pytest.fixture(scope="class")
    def insert_two_rows_sql(self, project):
        rows = "(4, '2020-01-04'), (5, '2020-01-05')"
        return f"insert into {project.test_schema}.input_model values {rows}"


class TestOnSchemaChange(test_incremental_on_schema_change.BaseIncrementalOnSchemaChange):
    pass


class TestPredicates(test_incremental_predicates.BaseIncrementalPredicates):
    pass


class TestUniqueKey(test_incremental_unique_id.BaseIncrementalUniqueKey):
    pass


class TestSnapshotCheckColumns(test_snapshot_check_cols.BaseSnapshotCheckCols):
    pass


class TestSnapshotTimestamp(test_snapshot_timestamp.BaseSnapshotTimestamp):
    pass


class TestSimpleSnapshot(test_snapshot.BaseSimpleSnapshot):
    pass


class TestSnapshotCheck(test_snapshot.BaseSnapshotCheck):
    pass


class TestNewRecordByTimestamp(new_record_timestamp_mode.BaseSnapshotNewRecordTimestampMode):
    pass


class TestNewRecordByCheck(new_record_check_mode.BaseSnapshotNewRecordCheckMode):
    pass


class TestNewRecordValidToCurrent(
    new_record_dbt_valid_to_current.BaseSnapshotNewRecordDbtValidToCurrent
):
    pass


class TestEphemeralHardDeletes(
    test_ephemeral_snapshot_hard_deletes.BaseSnapshotEphemeralHardDeletes
):
    pass


class TestNewColumnByTimestamp(
    test_ephemeral_snapshot_hard_deletes.BaseSnapshotNewColumnTimestampStrategy
):
    pass


class TestNewColumnByCheck(
    test_ephemeral_snapshot_hard_deletes.BaseSnapshotNewColumnSpecificCheckCols
):
    pass


class TestNewColumnWithDeletes(
    test_ephemeral_snapshot_hard_deletes.BaseSnapshotNewColumnWithDeletes
):
    pass


class TestSnapshotColumnNames(test_various_configs.BaseSnapshotColumnNames):
    pass


class TestSnapshotColumnNamesFromProject(
    test_various_configs.BaseSnapshotColumnNamesFromDbtProject
):
    pass


class TestSnapshotInvalidColumnNames(test_various_configs.BaseSnapshotInvalidColumnNames):
    pass


class TestSnapshotValidToCurrent(test_various_configs.BaseSnapshotDbtValidToCurrent):
    pass


class TestSnapshotMultiUniqueKey(test_various_configs.BaseSnapshotMultiUniqueKey):
    pass


class TestDocsGenerate(test_docs_generate.BaseDocsGenerate):
    @pytest.fixture(scope="class")
    def expected_catalog(self, project):
        return expected_catalog.base_expected_catalog(project, **CATALOG_TERMS)


class TestDocsReferences(test_docs_generate.BaseDocsGenReferences):
    @pytest.fixture(scope="class")
    def expected_catalog(self, project):
        return expected_catalog.expected_references_catalog(
            project, bigint_type="BIGINT", **CATALOG_TERMS
        )
