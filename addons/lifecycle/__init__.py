"""The operations that install, change, adopt and uninstall an add-on, and the actions that start them."""
