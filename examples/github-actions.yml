# A workflow for .github/workflows/. It expects shellyard among the project's devDependencies.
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
          cache: npm
      - run: npm ci

      - uses: actions/cache@v4
        with:
          path: ${{ runner.temp }}/shellyard-cache.tar
          key: shellyard-node22-${{ hashFiles('package-lock.json') }}
          restore-keys: shellyard-node22-

      - name: Test against PostgreSQL
        run: >
          npx shellyard run --image node:22 --allow npm --timeout 15m
          --cache '~/.npm' --cache-file "$RUNNER_TEMP/shellyard-cache.tar"
          --service db=postgres:16,port=5432,env=POSTGRES_PASSWORD=test --service-logs reports
          --env CI --env DATABASE_URL=postgres://postgres:test@db/postgres
          --artifact 'reports/*.xml' -- 'npm ci --prefer-offline && npm test'

      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: reports
          path: reports
