"""Single sign-on, by OpenID Connect. Only `provider` imports the library, on first use."""
