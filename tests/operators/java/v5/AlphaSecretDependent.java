package com.example;

public class AlphaSecretDependent extends SecretDependent {
  public AlphaSecretDependent() {
    super("alpha");
  }
}
