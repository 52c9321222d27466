package com.example;

import io.fabric8.kubernetes.api.model.Secret;
import io.javaoperatorsdk.operator.api.reconciler.Context;
import io.javaoperatorsdk.operator.api.reconciler.dependent.DependentResource;
import io.javaoperatorsdk.operator.api.reconciler.dependent.NameSetter;
import io.javaoperatorsdk.operator.api.reconciler.dependent.ReconcileResult;
import java.util.Optional;

/** A Secret that is made outside the operator. */
public abstract class SecretDependent implements DependentResource<Secret, TokenIssuer>, NameSetter {
  final String suffix;
  private String name;

  SecretDependent(String suffix) {
    this.suffix = suffix;
  }

  @Override
  public void setName(String name) {
    this.name = name;
  }

  @Override
  public String name() {
    return name;
  }

  @Override
  public Optional<Secret> getSecondaryResource(TokenIssuer issuer, Context<TokenIssuer> context) {
    return Optional.ofNullable(issuer.secret(suffix, context));
  }

  @Override
  public ReconcileResult<Secret> reconcile(TokenIssuer issuer, Context<TokenIssuer> context) {
    return ReconcileResult.noOperation(null);
  }

  @Override
  public Class<Secret> resourceType() {
    return Secret.class;
  }
}
