package org.apache.iceberg.rest;

import org.apache.iceberg.catalog.Namespace;
import org.junit.jupiter.api.AfterEach;

/** The kit's view tests. */
public class TarnViewCatalogTests extends RESTCompatibilityKitViewCatalogTests {
  @AfterEach
  void dropAll() {
    TarnCatalogTests.dropAllIn(catalog(), Namespace.empty());
  }
}
