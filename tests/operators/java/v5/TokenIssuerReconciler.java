package com.example;

import io.javaoperatorsdk.operator.api.reconciler.*;
import io.javaoperatorsdk.operator.api.reconciler.dependent.Dependent;

/** Gamma depends on Alpha and Beta. The fault is the SDK's own: 5.0.0 to 5.1.2 can run it while Beta is not ready. */
@Workflow(dependents = {
  @Dependent(name = "Alpha", type = AlphaSecretDependent.class, readyPostcondition = SecretExists.class),
  @Dependent(name = "Beta", type = BetaSecretDependent.class, readyPostcondition = SecretExists.class),
  @Dependent(name = "Gamma", type = GammaTokenDependent.class, dependsOn = {"Alpha", "Beta"})
})
@ControllerConfiguration
public class TokenIssuerReconciler implements Reconciler<TokenIssuer> {
  @Override
  public UpdateControl<TokenIssuer> reconcile(TokenIssuer issuer, Context<TokenIssuer> context) {
    Main.count();
    return UpdateControl.<TokenIssuer>noUpdate().rescheduleAfter(3000);
  }
}
