dex_delta_deps = [dex_dep]
dex_delta_sources = files(
  'apply.c', 'base_files.c', 'code_bytes.c', 'edit.c', 'edit_state.c', 'item_index.c', 'item_map.c',
  'item_order.c', 'layout.c', 'normalized_item.c', 'renumber.c', 'residual.c', 'section_writer.c',
  'subset.c',
)

dex_delta_encode_deps = [sodium]
dex_delta_encode_sources = files(
  'edit_encode.c', 'edit_search.c', 'encode.c', 'graph.c', 'item_map_encode.c', 'layout_encode.c',
  'match.c', 'match_digests.c', 'propagate_matches.c', 'select_bases.c', 'stable_name.c',
)
