# The exporters' sources arrive with their first view.
add_library(cachelens_exporters INTERFACE)
