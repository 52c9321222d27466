package com.example;

public class BetaSecretDependent extends SecretDependent {
  public BetaSecretDependent() {
    super("beta");
  }
}
