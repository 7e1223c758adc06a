<?xml version="1.0" encoding="UTF-8"?>
<!-- One schema to another, field by field, as most maps do. -->
<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform"
    xmlns:o="urn:example:orders" xmlns:i="urn:example:invoices" exclude-result-prefixes="o">
  <xsl:output method="xml" omit-xml-declaration="yes"/>
  <xsl:template match="/o:Orders">
    <i:Invoices>
      <xsl:for-each select="Order">
        <Invoice number="INV-{@id}">
          <Buyer>
            <Account><xsl:value-of select="Customer"/></Account>
            <Name><xsl:value-of select="normalize-space(Name)"/></Name>
            <Address><xsl:value-of select="concat(Street, ', ', Zip, ' ', City)"/></Address>
            <Region>
              <xsl:choose>
                <xsl:when test="Country = 'US'">domestic</xsl:when>
                <xsl:otherwise>export</xsl:otherwise>
              </xsl:choose>
            </Region>
          </Buyer>
          <Issued><xsl:value-of select="translate(Date, '-', '')"/></Issued>
          <xsl:if test="Note"><Remark><xsl:value-of select="Note"/></Remark></xsl:if>
          <xsl:for-each select="Line">
            <Item position="{position()}">
              <Article><xsl:value-of select="@sku"/></Article>
              <Amount><xsl:value-of select="format-number(Price * Count, '0.00')"/></Amount>
            </Item>
          </xsl:for-each>
        </Invoice>
      </xsl:for-each>
    </i:Invoices>
  </xsl:template>
</xsl:stylesheet>
