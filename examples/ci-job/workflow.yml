# A CI job: tests this folder's project against PostgreSQL, in throwaway containers. It goes in .github/workflows/.
name: Integration tests
on: [push, pull_request]

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24

      # Set the repository's variable SHELLYARD_PACKAGE to Shellyard's git URL, or to the URL of its tarball.
      - name: Install Shellyard
        env:
          PACKAGE: ${{ vars.SHELLYARD_PACKAGE }}
        run: npm install --prefix "$RUNNER_TEMP/tools" "$PACKAGE"

      - uses: actions/cache@v4
        with:
          path: ${{ runner.temp }}/npm-cache.tar
          key: shellyard-node22-${{ hashFiles('package-lock.json') }}
          restore-keys: shellyard-node22-

      - name: Test against PostgreSQL
        run: >
          "$RUNNER_TEMP/tools/node_modules/.bin/shellyard" run --image node:22 --allow npm --timeout 15m
          --cache '~/.npm' --cache-file "$RUNNER_TEMP/npm-cache.tar"
          --service db=postgres:16,port=5432,env=POSTGRES_PASSWORD=test --service-logs reports
          --env CI --env DATABASE_URL=postgres://postgres:test@db/postgres
          --artifact 'reports/*.xml' -- 'npm ci --prefer-offline && npm test'

      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: reports
          path: reports
