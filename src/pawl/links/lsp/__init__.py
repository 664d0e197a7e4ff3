"""Language servers, for one purpose: telling the model of the errors that its edit added."""
