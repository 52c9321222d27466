package com.example;

import io.fabric8.kubernetes.api.model.Secret;
import io.javaoperatorsdk.operator.api.reconciler.Context;
import io.javaoperatorsdk.operator.api.reconciler.dependent.DependentResource;
import io.javaoperatorsdk.operator.processing.dependent.workflow.Condition;

/** Slow, and slower for Beta, so that Alpha becomes ready while Beta's answer is still out. */
public class SecretExists implements Condition<Secret, TokenIssuer> {
  @Override
  public boolean isMet(
      DependentResource<Secret, TokenIssuer> dependent, TokenIssuer issuer, Context<TokenIssuer> context) {
    Main.pause(dependent instanceof BetaSecretDependent ? 500 : 100);
    return dependent.getSecondaryResource(issuer, context).isPresent();
  }
}
