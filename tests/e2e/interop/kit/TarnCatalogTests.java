package org.apache.iceberg.rest;

import java.nio.file.Path;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The kit's table tests, with the optional ones that it has no setting for turned on. */
public class TarnCatalogTests extends RESTCompatibilityKitCatalogTests {
  @TempDir private Path folder;

  /** Empties the catalog. The kit cleans up only a few namespaces, and no nested ones. */
  static void dropAllIn(RESTCatalog catalog, Namespace parent) {
    for (Namespace namespace : catalog.listNamespaces(parent)) {
      dropAllIn(catalog, namespace);
      catalog.listTables(namespace).forEach(table -> catalog.dropTable(table, false));
      catalog.listViews(namespace).forEach(catalog::dropView);
      catalog.dropNamespace(namespace);
    }
  }

  @AfterEach
  void dropAll() {
    dropAllIn(catalog(), Namespace.empty());
  }

  /** The kit's own is under /tmp, which runs would share. */
  @Override
  protected String baseTableLocation(TableIdentifier identifier) {
    return "file:" + folder + "/" + identifier.namespace() + "/" + identifier.name();
  }

  @Override
  protected boolean requiresNamespaceCreate() {
    return true;
  }

  @Override
  protected boolean supportsNestedNamespaces() {
    return true;
  }

  @Override
  protected boolean supportsNamesWithDot() {
    return true;
  }

  @Override
  protected boolean supportsNamesWithSlashes() {
    return true;
  }

  @Override
  protected boolean supportsVariant() {
    return true;
  }

  /** The kit disables it for the sake of its own server. */
  @Override
  @Test
  public void createTableInUniqueLocation() {
    super.createTableInUniqueLocation();
  }
}
