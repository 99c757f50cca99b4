"""The console's pages. Each write is a call to the function that the API calls too."""
