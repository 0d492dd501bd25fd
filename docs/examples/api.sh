# Two functions for the manual. Load them with `source docs/examples/api.sh`.
# They need bash, jq, curl 7.82 or later, and the variables RAYDECK_URL and RAYDECK_TOKEN.

# api PATH [CURL'S OPTIONS]: one request to the console's API.
api() {
  curl --silent --show-error --fail-with-body --header "Authorization: Bearer $RAYDECK_TOKEN" \
    "$RAYDECK_URL/api/v1/$1" "${@:2}"
}

# api ... | outcome: waits for the operation that the request has started, and prints how it ended.
outcome() {
  local reply id
  reply=$(cat)
  id=$(jq -er .id <<<"$reply") || { echo "$reply" >&2; return 1; }
  while reply=$(api "operations/$id/") && [[ $(jq -r .state <<<"$reply") =~ ^(queued|running)$ ]]; do sleep 1; done
  [[ $(jq -r .state <<<"$reply") == succeeded ]] || { echo "$reply" >&2; return 1; }
  echo succeeded
}
